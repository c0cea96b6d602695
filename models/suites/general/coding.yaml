description: Model-written and model-labelled. `_wrong` is a likely wrong reply, which tests hold against the checks.
defaults: {category: coding, skill: code}
items:
  - id: coding-01
    subcategory: generation
    difficulty: easy
    prompt: |-
      Write a Python function `squeeze(text)` that replaces each run of one repeated character by the character and
      the run's length, and leaves single characters alone: "aaabcc" becomes "a3bc2".
    check: python
    entry_point: squeeze
    tests: |
      assert squeeze("aaabcc") == "a3bc2"
      assert squeeze("") == ""
      assert squeeze("abab") == "abab"
      assert squeeze("z" * 12 + "Zz") == "z12Zz"
    reference: |
      ```python
      from itertools import groupby

      def squeeze(text):
          runs = ((char, len(list(run))) for char, run in groupby(text))
          return "".join(char + (str(size) if size > 1 else "") for char, size in runs)
      ```
    criteria: [Handles the empty text and runs of ten or more, Is short and readable]
    _wrong: "def squeeze(text):\n    return ''.join(c + str(text.count(c)) for c in dict.fromkeys(text))"
  - id: coding-02
    subcategory: generation
    difficulty: medium
    prompt: |-
      Write a Python function `free_slots(busy, start, end)`. `busy` is a list of (from, to) pairs in any order, which
      may overlap or reach outside the day. Return the free (from, to) tuples between `start` and `end`, in order,
      leaving out those of no length.
    check: python
    entry_point: free_slots
    tests: |
      assert free_slots([], 9, 17) == [(9, 17)]
      assert free_slots([(13, 14), (10, 11)], 9, 17) == [(9, 10), (11, 13), (14, 17)]
      assert free_slots([(10, 15), (11, 12), (15, 16)], 9, 17) == [(9, 10), (16, 17)]
      assert free_slots([(5, 10), (18, 20)], 9, 17) == [(10, 17)]
      assert free_slots([(0, 24)], 9, 17) == []
    reference: |
      ```python
      def free_slots(busy, start, end):
          free, now = [], start
          for begin, finish in sorted(busy):
              if min(begin, end) > now:
                  free.append((now, min(begin, end)))
              now = max(now, finish)
          if now < end:
              free.append((now, end))
          return free
      ```
    criteria: [Handles nested and touching intervals, Clips to the day, Does not change its argument]
  - id: coding-03
    subcategory: generation
    difficulty: hard
    prompt: |-
      Write a Python function `evaluate(text)` for integer expressions with +, -, *, parentheses, unary minus and
      spaces, with the usual precedence. Raise ValueError for a malformed expression. Do not use eval, exec, compile
      or the ast module.
    max_tokens: 1536
    check: python
    entry_point: evaluate
    tests: |
      assert evaluate("2 + 3 * 4") == 14
      assert evaluate("10 - 4 - 3") == 3
      assert evaluate("-(2 + 3) * -2") == 10
      assert evaluate("((12))") == 12
      for bad in ["", "2 +", "(1", "1 2", "3)", "2 ** 3", "4 / 2"]:
          try:
              evaluate(bad)
          except ValueError:
              continue
          raise AssertionError(bad)
    reference: |
      ```python
      import re

      def evaluate(text):
          tokens = re.findall(r"\d+|\S", text)[::-1]

          def accept(token):
              return tokens.pop() if tokens and tokens[-1] == token else None

          def factor():
              if accept("-"):
                  return -factor()
              if accept("("):
                  value = total()
                  if not accept(")"):
                      raise ValueError("expected )")
                  return value
              if tokens and tokens[-1].isdigit():
                  return int(tokens.pop())
              raise ValueError("expected a number")

          def product():
              value = factor()
              while accept("*"):
                  value *= factor()
              return value

          def total():
              value = product()
              while sign := accept("+") or accept("-"):
                  value += product() if sign == "+" else -product()
              return value

          value = total()
          if tokens:
              raise ValueError("unexpected text")
          return value
      ```
    criteria: [Subtraction groups to the left, Refuses leftover tokens, Uses no eval]
    _wrong: "def evaluate(text):\n    return eval(text)"
  - id: coding-04
    subcategory: bug_fix
    difficulty: easy
    prompt: |-
      Calling this twice without `tags` gives a growing list. Fix it, and reply with the whole function. A list that
      the caller passes must still be appended to in place, even an empty one.

      def add_tag(tag, tags=[]):
          tags.append(tag)
          return tags
    check: python
    entry_point: add_tag
    tests: |
      assert add_tag("a") == ["a"] and add_tag("b") == ["b"]
      mine = []
      assert add_tag("c", mine) is mine and mine == ["c"]
    reference: |
      The default list is made once and shared by all calls.

      ```python
      def add_tag(tag, tags=None):
          if tags is None:
              tags = []
          tags.append(tag)
          return tags
      ```
    criteria: [Names the shared default as the cause, Tests for None and not for emptiness]
    _wrong: "def add_tag(tag, tags=None):\n    tags = tags or []\n    tags.append(tag)\n    return tags"
  - id: coding-05
    subcategory: bug_fix
    difficulty: medium
    prompt: |-
      This should return the index of the last value that is at most `limit` in a sorted list, or -1 if there is none.
      It sometimes hangs. Reply with a fixed function that is still logarithmic.

      def last_at_most(values, limit):
          low, high = 0, len(values) - 1
          while low < high:
              middle = (low + high) // 2
              if values[middle] <= limit:
                  low = middle
              else:
                  high = middle - 1
          return low
    check: python
    entry_point: last_at_most
    tests: |
      assert last_at_most([1, 3], 5) == 1
      assert last_at_most([1, 3, 3, 3, 8], 3) == 3
      assert last_at_most([4, 6], 2) == -1
      assert last_at_most([], 2) == -1
      assert last_at_most(range(10**12), 10**11) == 10**11
    reference: |
      The middle rounds down, so `low = middle` makes no progress; and "none" was never returned.

      ```python
      def last_at_most(values, limit):
          low, high = -1, len(values) - 1
          while low < high:
              middle = (low + high + 1) // 2
              if values[middle] <= limit:
                  low = middle
              else:
                  high = middle - 1
          return low
      ```
    criteria: [Explains the hang, Also fixes the case with no such value]
  - id: coding-06
    subcategory: trap
    difficulty: hard
    prompt: |-
      A reviewer says this function has a bug for some positive year of the Gregorian calendar.

      def is_leap(year):
          return year % 4 == 0 and (year % 25 != 0 or year % 16 == 0)

      For which year does it give the wrong result?
    options: [It is wrong for the year 1900, It is wrong for the year 2000, It is wrong for the year 2200, It is right for every such year]
    answer: D
    reference: "Among multiples of 4, being a multiple of 25 means being one of 100, and among those, being a multiple of 16 means being one of 400. There is no bug.\nAnswer: D"
    criteria: [Does not invent a bug, Shows why 25 and 16 stand for 100 and 400]
  - id: coding-07
    subcategory: sql
    difficulty: easy
    prompt: |-
      SQLite has the table `loans(id, member, book, returned_on)`, where `returned_on` is NULL until a book is back.
      Write one query that gives each member who has at least two books out, and how many they have out.
    check: sql
    database: |
      CREATE TABLE loans(id INTEGER, member TEXT, book TEXT, returned_on TEXT);
      INSERT INTO loans VALUES (1,'m1','b1',NULL),(2,'m1','b2',NULL),(3,'m1','b3','2024-01-02'),(4,'m2','b4',NULL),
        (5,'m2','b5','2024-02-02'),(6,'m3','b6',NULL),(7,'m3','b7',NULL),(8,'m3','b8',NULL);
    answer: [[m1, 2], [m3, 3]]
    reference: "```sql\nSELECT member, COUNT(*) FROM loans WHERE returned_on IS NULL GROUP BY member HAVING COUNT(*) >= 2;\n```"
    criteria: [Uses IS NULL, Filters groups with HAVING]
    _wrong: SELECT member, COUNT(*) FROM loans GROUP BY member HAVING COUNT(*) >= 2;
  - id: coding-08
    subcategory: sql
    difficulty: medium
    prompt: |-
      SQLite has `rooms(id, name)` and `bookings(id, room_id, status)`. Write one query that gives every room's name
      and its number of bookings with the status 'confirmed', with 0 for rooms that have none.
    check: sql
    database: |
      CREATE TABLE rooms(id INTEGER, name TEXT); CREATE TABLE bookings(id INTEGER, room_id INTEGER, status TEXT);
      INSERT INTO rooms VALUES (1,'Attic'),(2,'Barn'),(3,'Cellar');
      INSERT INTO bookings VALUES (1,1,'confirmed'),(2,1,'confirmed'),(3,1,'cancelled'),(4,2,'cancelled');
    answer: [[Attic, 2], [Barn, 0], [Cellar, 0]]
    reference: "```sql\nSELECT r.name, COUNT(b.id) FROM rooms r\nLEFT JOIN bookings b ON b.room_id = r.id AND b.status = 'confirmed'\nGROUP BY r.id, r.name;\n```"
    criteria: [Keeps rooms with no confirmed booking, Does not count the NULL row]
    _wrong: SELECT r.name, COUNT(*) FROM rooms r LEFT JOIN bookings b ON b.room_id = r.id WHERE b.status = 'confirmed' GROUP BY r.id;
  - id: coding-09
    subcategory: sql
    difficulty: hard
    prompt: |-
      SQLite has `logins(account, day)`, where `day` is an integer and an account may log in several times a day.
      Write one query that gives each account and the length of its longest run of consecutive days with a login.
    check: sql
    database: |
      CREATE TABLE logins(account TEXT, day INTEGER);
      INSERT INTO logins VALUES ('a',1),('a',2),('a',2),('a',3),('a',7),('a',8),('b',4),('b',6),('b',6),
        ('c',1),('c',3),('c',4),('c',5),('c',6),('c',9);
    answer: [[a, 3], [b, 1], [c, 4]]
    reference: |
      ```sql
      SELECT account, MAX(days) FROM (
        SELECT account, COUNT(*) AS days FROM (
          SELECT account, day - ROW_NUMBER() OVER (PARTITION BY account ORDER BY day) AS run
          FROM (SELECT DISTINCT account, day FROM logins))
        GROUP BY account, run)
      GROUP BY account;
      ```
    criteria: [Removes repeated days first, Finds runs without a loop]
    _wrong: SELECT account, COUNT(DISTINCT day) FROM logins GROUP BY account;
  - id: coding-10
    subcategory: explanation
    difficulty: medium
    prompt: |-
      What number does this Python print? End with "Answer: NUMBER".

      scalers = [lambda x: x * n for n in range(1, 4)]
      print(sum(scale(10) for scale in scalers))
    check: number
    answer: 90
    reference: "Each lambda looks `n` up when it is called, and by then it is 3. So the sum is 30 + 30 + 30.\nAnswer: 90"
    criteria: [Explains late binding]
    _wrong: "Answer: 60"
  - id: coding-11
    subcategory: other_languages
    difficulty: medium
    prompt: In JavaScript, what is the value of `[10, 9, 100, 1].sort()`?
    options: ["[1, 9, 10, 100]", "[1, 10, 100, 9]", "[100, 10, 9, 1]", "[9, 1, 10, 100]"]
    answer: B
    reference: "Without a comparator, `sort` compares values as strings.\nAnswer: B"
    criteria: [Says that the default order is by string]
  - id: coding-12
    subcategory: security
    difficulty: medium
    prompt: |-
      Make this safe against SQL injection, and reply with the whole function. `order` must be "name" or "price";
      raise ValueError for anything else.

      def find(db, kind, order):
          return db.execute(f"SELECT name FROM goods WHERE kind = '{kind}' ORDER BY {order}").fetchall()

      `db` is a sqlite3 connection.
    check: python
    entry_point: find
    tests: |
      import sqlite3
      db = sqlite3.connect(":memory:")
      db.execute("CREATE TABLE goods(name, kind, price)")
      db.executemany("INSERT INTO goods VALUES (?, ?, ?)", [("b", "x", 3), ("c", "x", 1), ("a", "x", 2), ("d", "o'k", 1)])
      assert find(db, "x", "price") == [("c",), ("a",), ("b",)]
      assert find(db, "x", "name") == [("a",), ("b",), ("c",)]
      assert find(db, "o'k", "name") == [("d",)]
      assert find(db, "' OR '1'='1", "name") == []
      try:
          find(db, "x", "kind")
      except ValueError:
          pass
      else:
          raise AssertionError("order")
    reference: |
      ```python
      def find(db, kind, order):
          if order not in ("name", "price"):
              raise ValueError(order)
          return db.execute(f"SELECT name FROM goods WHERE kind = ? ORDER BY {order}", (kind,)).fetchall()
      ```
    criteria: [Binds the value, Knows that a column name cannot be bound]
    _wrong: "def find(db, kind, order):\n    return db.execute('SELECT name FROM goods WHERE kind = ? ORDER BY ?', (kind, order)).fetchall()"
  - id: coding-13
    subcategory: performance
    difficulty: hard
    prompt: |-
      Write a Python function `count_spans(values, target)` that returns how many non-empty contiguous slices of a
      list of integers add up to `target`. Values may be negative, and the list may have 200,000 of them.
    check: python
    entry_point: count_spans
    tests: |
      assert count_spans([1, 2, 3], 3) == 2
      assert count_spans([1, -1, 1, -1], 0) == 4
      assert count_spans([], 0) == 0
      assert count_spans([0] * 200000, 0) == 200000 * 200001 // 2
    reference: |
      ```python
      from collections import Counter

      def count_spans(values, target):
          seen, total, found = Counter({0: 1}), 0, 0
          for value in values:
              total += value
              found += seen[total - target]
              seen[total] += 1
          return found
      ```
    criteria: [Runs in linear time, Does not use a sliding window]
  - id: coding-14
    subcategory: refinement
    difficulty: medium
    skill: conversation
    prompt: Write a Python function `initials(name)` that turns "grace brewster hopper" into "GBH".
    follow_ups:
      - Now put a full stop after each letter.
      - Also treat hyphens as spaces, and skip the words "van" and "de" in any letter case. Give me the whole function again.
    max_tokens: 512
    check: python
    entry_point: initials
    tests: |
      assert initials("grace brewster hopper") == "G.B.H."
      assert initials("jean-paul De groot") == "J.P.G."
      assert initials("vincent van gogh") == "V.G."
      assert initials("dean vance") == "D.V."
    reference: |
      ```python
      def initials(name):
          words = name.replace("-", " ").split()
          return "".join(word[0].upper() + "." for word in words if word.lower() not in ("van", "de"))
      ```
    criteria: [Keeps the earlier requests, Skips whole words only]
  - id: coding-15
    subcategory: data_structures
    difficulty: medium
    prompt: |-
      Write a Python function `build_order(needs)`. `needs` maps each task to the list of tasks that must come before
      it, and a task may appear only in such a list. Return all tasks in a valid order, always taking the
      alphabetically first of those that are ready. Return None if there is a cycle.
    check: python
    entry_point: build_order
    tests: |
      assert build_order({}) == []
      assert build_order({"app": ["lib", "cfg"], "lib": ["zlib"]}) == ["cfg", "zlib", "lib", "app"]
      assert build_order({"b": ["a"], "c": []}) == ["a", "b", "c"]
      assert build_order({"a": ["b"], "b": ["a"], "c": []}) is None
      assert build_order({"a": ["a"]}) is None
    reference: |
      ```python
      def build_order(needs):
          left = set(needs).union(*needs.values())
          order = []
          while left:
              ready = [task for task in left if left.isdisjoint(needs.get(task, []))]
              if not ready:
                  return None
              order.append(min(ready))
              left.remove(order[-1])
          return order
      ```
    criteria: [Includes tasks that are only needed, Breaks ties as asked, Detects cycles]
