# 22 batches and 112 runs: each of the 16 pages, seven times. The shape is that of compare-llms.
# A batch's slots take the items that match in turn, and the next such batch goes on from there.
name: standard
suite: pages
batches:
  - { difficulty: easy, concurrency: 16, repeat: 2 }
  - { difficulty: easy, concurrency: 12, repeat: 2 }
  - { difficulty: medium, concurrency: 8, repeat: 2 }
  - { difficulty: medium, concurrency: 6, repeat: 2 }
  - { difficulty: hard, concurrency: 4, repeat: 2 }
  - { difficulty: hard, concurrency: 3, repeat: 2 }
  - { difficulty: boss, concurrency: 2, repeat: 4 }
  - { difficulty: boss, concurrency: 1, repeat: 6 }
