//! Every result that counts, in little room.
