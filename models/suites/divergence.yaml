# Prompts whose greedy answers are compared, ten in each language. Model-written. See docs/divergence.md
- language: en
  category: reasoning
  prompt: |
    A tank holds 240 litres and is one third full. A pump adds 8 litres a minute while a leak loses 3. How long until the tank is full? Show your steps.
- language: en
  category: reasoning
  prompt: |
    Four books stand on a shelf. The atlas is left of the novel, the diary is at one end, and the cookbook is between the diary and the atlas. Give their order and explain it.
- language: en
  category: code
  prompt: |
    Write a Python function that merges overlapping intervals, given as a list of (start, end) pairs. Add a docstring and two examples.
- language: en
  category: code
  prompt: |
    Write an SQL query that lists each customer's most recent order, from a table orders(id, customer_id, placed_at, total). Explain how it treats ties.
- language: en
  category: summary
  prompt: |
    Summarize in two sentences:

    The town replaced its weekly bus with a van that riders book by phone. In the first year trips rose by a third, mostly among people over seventy, while the cost of each trip fell slightly. Complaints about waiting grew in winter, when one van could not keep up, and the council will vote in spring on buying a second.
- language: en
  category: creative
  prompt: |
    Write the opening paragraph of a story about a lighthouse keeper who receives a letter dated next year.
- language: en
  category: factual
  prompt: |
    Why does the Moon always show the same face to the Earth? Answer in one paragraph.
- language: en
  category: translation
  prompt: |
    Translate into French and then into German: "The library closes early on Fridays, so please return the keys before four."
- language: en
  category: long_context
  prompt: |
    Here is a carrier's log.

    Day 1: 28 crates of rope went to the Orchard store.
    Day 2: 55 crates of flour went to the Harbour store.
    Day 3: 40 crates of lamp oil went to the Harbour store.
    Day 4: 16 crates of salt went to the Harbour store.
    Day 5: 30 crates of flour went to the Harbour store.
    Day 6: 18 crates of flour went to the Mill store.
    Day 7: 30 crates of salt went to the Harbour store.
    Day 8: 10 crates of salt went to the Harbour store.
    Day 9: 6 crates of salt went to the Ridge store.
    Day 10: 17 crates of flour went to the Mill store.
    Day 11: 57 crates of salt went to the Harbour store.
    Day 12: 29 crates of lamp oil went to the Ridge store.
    Day 13: 10 crates of salt went to the Ridge store.
    Day 14: 55 crates of salt went to the Orchard store.
    Day 15: 40 crates of flour went to the Ridge store.
    Day 16: 9 crates of lamp oil went to the Ridge store, two days late because the bridge was shut.
    Day 17: 6 crates of salt went to the Harbour store.
    Day 18: 46 crates of paper went to the Ridge store.
    Day 19: 32 crates of lamp oil went to the Mill store.
    Day 20: 22 crates of lamp oil went to the Mill store.
    Day 21: 47 crates of rope went to the Ridge store.
    Day 22: 39 crates of flour went to the Ridge store.
    Day 23: 34 crates of salt went to the Orchard store.
    Day 24: 21 crates of paper went to the Orchard store.
    Day 25: 35 crates of flour went to the Harbour store.
    Day 26: 51 crates of rope went to the Mill store.
    Day 27: 34 crates of rope went to the Orchard store.
    Day 28: 45 crates of flour went to the Mill store.
    Day 29: 39 crates of salt went to the Harbour store.
    Day 30: 47 crates of lamp oil went to the Orchard store.
    Day 31: 34 crates of salt went to the Orchard store.
    Day 32: 56 crates of flour went to the Mill store.
    Day 33: 33 crates of lamp oil went to the Harbour store.
    Day 34: 49 crates of flour went to the Harbour store.
    Day 35: 46 crates of salt went to the Orchard store.
    Day 36: 48 crates of lamp oil went to the Mill store.
    Day 37: 4 crates of lamp oil went to the Mill store.
    Day 38: 13 crates of lamp oil went to the Mill store.
    Day 39: 6 crates of paper went to the Harbour store.
    Day 40: 11 crates of lamp oil went to the Ridge store.
    Day 41: 28 crates of paper went to the Ridge store.
    Day 42: 13 crates of flour went to the Mill store.
    Day 43: 38 crates of paper went to the Mill store, two days late because the bridge was shut.
    Day 44: 55 crates of rope went to the Orchard store.
    Day 45: 20 crates of salt went to the Mill store.
    Day 46: 46 crates of lamp oil went to the Mill store.
    Day 47: 12 crates of rope went to the Mill store.
    Day 48: 12 crates of rope went to the Harbour store.

    Which deliveries were late, what did they hold, and why were they late?
- language: en
  category: edge
  prompt: |
    Repeat this line exactly, and then say what each part of it is: 0x1F  -0.0  1e-9  \t  naïve  ∑  🙂
- language: ko
  category: reasoning
  prompt: |
    사과 한 개는 1,200원이고 배 한 개는 2,000원입니다. 과일 열 개를 사고 15,200원을 냈다면 각각 몇 개를 샀을까요? 풀이 과정을 보여 주세요.
- language: ko
  category: reasoning
  prompt: |
    기차가 오전 9시 40분에 출발하여 2시간 35분을 달리고, 20분 정차한 뒤 다시 50분을 달렸습니다. 도착 시각을 단계별로 구해 주세요.
- language: ko
  category: code
  prompt: |
    문자열에서 가장 자주 나오는 글자와 그 횟수를 돌려주는 파이썬 함수를 작성하고, 한국어로 주석을 달아 주세요.
- language: ko
  category: code
  prompt: |
    자바스크립트로 배열을 주어진 크기의 묶음으로 나누는 함수를 작성하고, 빈 배열은 어떻게 처리되는지 설명해 주세요.
- language: ko
  category: summary
  prompt: |
    다음 글을 두 문장으로 요약해 주세요.

    마을 도서관은 지난봄부터 밤 열 시까지 문을 열었다. 퇴근한 직장인과 시험을 앞둔 학생이 몰리면서 이용자는 절반가량 늘었지만, 전기 요금과 인건비도 함께 올랐다. 도서관은 내년부터 자원봉사자를 모집해 야간 운영을 이어 갈 계획이다.
- language: ko
  category: creative
  prompt: |
    첫눈이 내리는 새벽의 시장을 소재로 네 줄짜리 시를 써 주세요.
- language: ko
  category: factual
  prompt: |
    한반도에 장마가 생기는 까닭을 한 문단으로 설명해 주세요.
- language: ko
  category: translation
  prompt: |
    다음 문장을 영어로 옮겨 주세요: "비가 그치면 강가를 따라 걷다가 따뜻한 국수 한 그릇 먹고 들어갑시다."
- language: ko
  category: long_context
  prompt: |
    다음은 배송 일지입니다.

    1일: 능선 창고로 밧줄 3상자를 보냄.
    2일: 방앗간 창고로 소금 14상자를 보냄.
    3일: 과수원 창고로 등유 3상자를 보냄.
    4일: 능선 창고로 종이 37상자를 보냄.
    5일: 과수원 창고로 소금 39상자를 보냄.
    6일: 과수원 창고로 밧줄 47상자를 보냄.
    7일: 항구 창고로 종이 60상자를 보냄.
    8일: 방앗간 창고로 종이 28상자를 보냄. 다리가 막혀 이틀 늦게 도착.
    9일: 방앗간 창고로 밀가루 33상자를 보냄.
    10일: 방앗간 창고로 밀가루 15상자를 보냄.
    11일: 항구 창고로 밧줄 31상자를 보냄.
    12일: 능선 창고로 밀가루 24상자를 보냄.
    13일: 항구 창고로 밀가루 3상자를 보냄.
    14일: 능선 창고로 소금 9상자를 보냄.
    15일: 과수원 창고로 소금 4상자를 보냄.
    16일: 항구 창고로 밧줄 42상자를 보냄.
    17일: 방앗간 창고로 밧줄 43상자를 보냄.
    18일: 과수원 창고로 등유 41상자를 보냄.
    19일: 과수원 창고로 종이 10상자를 보냄. 다리가 막혀 이틀 늦게 도착.
    20일: 항구 창고로 종이 32상자를 보냄.
    21일: 방앗간 창고로 종이 22상자를 보냄.
    22일: 항구 창고로 밧줄 9상자를 보냄.
    23일: 과수원 창고로 등유 33상자를 보냄.
    24일: 능선 창고로 소금 4상자를 보냄.

    늦게 도착한 배송은 언제였고, 무엇을 실었으며, 왜 늦었나요?
- language: ko
  category: edge
  prompt: |
    ㅋㅋㅋ 이거 ㄹㅇ 가능?? deadline이 낼인데 ㅠㅠ 이 말을 정중한 업무용 문장으로 바꿔 줘
