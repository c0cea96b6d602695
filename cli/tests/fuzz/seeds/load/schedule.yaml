name: mine
suite: pages
gen: 512
batches:
  - {difficulty: easy, concurrency: 3, repeat: 2}
  - {difficulty: hard, concurrency: 1}
