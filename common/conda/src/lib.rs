//! Installs pinned conda-forge packages.
