description: One-page HTML tasks in four tiers, each with a checklist for voters and judges. Model-written.
defaults: {category: pages, skill: code}
items:
  - id: easy-counter
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a tally counter. It shows a large number that starts at 0, with buttons for plus, minus and reset. The
      number never goes below 0, and the up and down arrow keys work too. Make it one HTML file that loads nothing
      from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - A large 0 shows at the start
      - Plus and minus change it by one
      - It never goes below 0
      - Reset returns it to 0
      - The arrow keys work
      - It stays usable in a narrow window
  - id: easy-traffic-light
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a traffic light that runs by itself: red for 3 seconds, green for 3 and amber for 1, over and over. The
      lamps that are off stay dimly visible, and a caption names the current colour. Make it one HTML file that
      loads nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Three round lamps stand in a housing, red on top
      - Exactly one lamp is lit at a time
      - The order is red, green, amber
      - Amber is clearly the shortest
      - Unlit lamps are dimly visible
      - The caption matches the lamp
      - It stays usable in a narrow window
  - id: easy-stopwatch
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a stopwatch that shows minutes, seconds and tenths. One button starts and stops it, one adds the current
      time to a list of laps, and one resets everything. Make it one HTML file that loads nothing from elsewhere,
      and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - It starts at zero and keeps real time
      - Stopping and starting again goes on from where it was
      - Each lap is added to a list
      - Reset clears the time and the laps
      - The digits do not jump sideways
      - It stays usable in a narrow window
  - id: easy-colour-mixer
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a colour mixer with sliders for red, green and blue, each from 0 to 255. A large swatch shows the colour
      with its hex code on it, in black or white, whichever is easier to read. Make it one HTML file that loads
      nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - There are three labelled sliders
      - The swatch changes while a slider is dragged
      - The hex code is right and always has six digits
      - The code is readable on both black and white
      - It stays usable in a narrow window
  - id: easy-dice
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build two dice, drawn with pips and not with digits. A button rolls both. The page shows their sum, and the
      last five sums. Make it one HTML file that loads nothing from elsewhere, and reply with that file alone,
      starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Two dice show pips in the usual patterns
      - Rolling changes them at random
      - The sum matches the pips
      - No more than five earlier sums are listed
      - It stays usable in a narrow window
  - id: easy-snowfall
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a night scene that fills the window, with a moon, white ground and at least 100 snowflakes. The flakes
      differ in size, larger ones fall faster, all sway a little, and the snow never runs out. Make it one HTML file
      that loads nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - A moon and white ground are visible
      - Many flakes of different sizes fall
      - Larger flakes fall faster
      - The flakes sway
      - It still snows after a minute
      - It stays usable in a narrow window
  - id: easy-bar-chart
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a bar chart of rainfall in mm: Jan 78, Feb 52, Mar 61, Apr 34, May 19, Jun 8. It has a title, a labelled
      axis that starts at 0, and each value above its bar. The tallest bar has another colour. Make it one HTML file
      that loads nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Six bars are labelled with their months
      - Their heights are in proportion to the values
      - The axis starts at 0 and has its unit
      - Each value stands above its bar
      - Only January has another colour
      - It stays usable in a narrow window
  - id: easy-temperature
    difficulty: easy
    max_tokens: 4096
    prompt: >-
      Build a temperature converter with fields for Celsius, Fahrenheit and Kelvin. Typing in any field updates the
      other two at once. A temperature below absolute zero shows a warning. Make it one HTML file that loads nothing
      from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - 100 Celsius gives 212 and 373.15
      - Each of the three fields can be typed in
      - "-40 Fahrenheit gives -40 Celsius"
      - An empty field shows no NaN
      - "-300 Celsius shows a warning"
      - It stays usable in a narrow window
  - id: medium-pairs
    difficulty: medium
    max_tokens: 6144
    prompt: >-
      Build a game of pairs with 16 shuffled cards in a 4 by 4 grid. A click turns a card over. Two that match stay
      up, and two that do not turn back after a second, during which clicks are ignored. It counts moves, announces
      the win and can be restarted. Make it one HTML file that loads nothing from elsewhere, and reply with that
      file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Sixteen cards start face down
      - There are exactly eight pairs
      - A match stays up, and a miss turns back
      - Clicking one card twice is no match
      - A third card cannot be turned during the pause
      - Moves are counted, and the win is announced
      - A restart shuffles anew
      - It stays usable in a narrow window
  - id: medium-life
    difficulty: medium
    max_tokens: 6144
    prompt: >-
      Build Conway's Game of Life on a 40 by 30 grid whose edges wrap round. It starts with one glider. Clicking
      toggles a cell, and there are buttons for run or pause, one step, random and clear, with a count of
      generations. Make it one HTML file that loads nothing from elsewhere, and reply with that file alone, starting
      with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - A glider is there at the start, and glides
      - It comes back at the opposite edge
      - A click toggles the cell under the pointer
      - Three cells in a row blink
      - Step advances by exactly one generation
      - Random and clear work
      - It stays usable in a narrow window
  - id: medium-board
    difficulty: medium
    max_tokens: 6144
    prompt: >-
      Build a task board with the columns To do, Doing and Done. Cards can be added through a text field, dragged
      between columns, and deleted. Each heading shows its number of cards. Keep the state in memory only. Make it
      one HTML file that loads nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE
      html>.
    criteria:
      - It loads with no error and no outside resource
      - Three columns stand side by side
      - A new card appears under To do, and an empty one is refused
      - A card can be dragged to any column, even an empty one
      - Cards can be deleted
      - The counts are always right
      - A card named <b>x</b> shows those very characters
      - It stays usable in a narrow window
  - id: medium-pendulums
    difficulty: medium
    max_tokens: 6144
    prompt: >-
      Build twelve pendulums that hang from one bar, seen from the front. They start together at one angle. In 60
      seconds the longest makes 24 full swings and each next one makes one more, so they drift into waves and then
      line up again. Lengths must fit the periods. Add pause and restart buttons. Make it one HTML file that loads
      nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Twelve bobs hang on strings from one bar
      - They start in line
      - Shorter ones swing faster
      - Wave patterns form
      - They line up again after a minute
      - Pause and restart work
      - It stays usable in a narrow window
  - id: hard-spreadsheet
    difficulty: hard
    max_tokens: 8192
    prompt: >-
      Build a spreadsheet with columns A to F and rows 1 to 12. A cell holds text, a number or a formula that starts
      with =. Formulas have + - * /, parentheses, cell references and SUM over a range such as A1:B3. Do not use
      eval or Function. A cell shows its formula while it is edited and its value otherwise. Changes reach all
      dependent cells, and a circular reference shows #CYCLE. Make it one HTML file that loads nothing from
      elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - The grid has lettered columns and numbered rows
      - "=2+3*4 gives 14, and =(2+3)*4 gives 20"
      - A chain of three references updates when its source changes
      - SUM works over a range of two columns
      - Editing a cell shows its formula
      - "Two cells that refer to each other show #CYCLE, and the page lives on"
      - A malformed formula shows an error in its own cell only
      - It stays usable in a narrow window
  - id: hard-pathfinder
    difficulty: hard
    max_tokens: 8192
    prompt: >-
      Build a demonstration of A* search on a 30 by 20 grid, with moves in four directions. Dragging draws or erases
      walls, and the start and the goal can be dragged too. Run animates the search, with the frontier and the
      visited cells in different colours, and then draws a shortest path and gives its length, or says that there is
      none. Add a button for random walls and one to clear. Make it one HTML file that loads nothing from elsewhere,
      and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - Start and goal are distinct, and can be dragged
      - Dragging draws and erases walls
      - The search is animated, with frontier and visited cells told apart
      - The path never crosses a wall or moves diagonally
      - On an empty grid its length is the Manhattan distance
      - A walled-in goal is reported
      - It can be run again after a change
      - It stays usable in a narrow window
  - id: boss-harbour
    difficulty: boss
    max_tokens: 12288
    prompt: >-
      Build an animated harbour drawn only with SVG shapes, with no emoji or text. A striped lighthouse on rocks
      sweeps its beam. A sailing boat with a hull, a mast and two sails rocks on moving waves. A steamer with a
      funnel, portholes and rising smoke crosses behind it. Three gulls flap their wings. Over 40 seconds day turns
      to night and back: the sun sets, the moon and stars appear, and the portholes light up. Make it one HTML file
      that loads nothing from elsewhere, and reply with that file alone, starting with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - The lighthouse is recognisable, striped and stands on rocks
      - Its beam sweeps from the lamp
      - The sailing boat has a hull, a mast and two sails, all joined
      - It rocks, and sits in the water
      - The steamer has a funnel and portholes, and passes behind the boat
      - Smoke rises from the moving funnel
      - Three gulls flap their wings
      - The waves move
      - Day turns to night and back, with sun, moon and stars
      - The portholes light up at night
      - It reads as a harbour at a glance
      - It stays usable in a narrow window
  - id: boss-cube
    difficulty: boss
    max_tokens: 12288
    prompt: >-
      Build a 3 by 3 twisting puzzle cube in 3D, with six face colours, using canvas or CSS transforms. Dragging
      turns the whole view. Buttons for U, D, L, R, F and B turn that face a quarter turn clockwise, with animation,
      and anticlockwise while Shift is held. Add Scramble, Undo and Reset, a count of moves, and a message when it
      is solved. Make it one HTML file that loads nothing from elsewhere, and reply with that file alone, starting
      with <!DOCTYPE html>.
    criteria:
      - It loads with no error and no outside resource
      - A solid cube shows nine stickers on each visible face
      - Dragging turns the view, and hidden faces stay hidden
      - Each of the six buttons turns the right layer
      - Turns are animated
      - Shift reverses a turn
      - Four equal turns restore the cube
      - R, U, Shift-R, Shift-U, done six times, restores it
      - Quick clicks do not break it
      - Scramble, Undo and Reset work
      - Moves are counted, and solving it is announced
      - It stays usable in a narrow window
