one: {input: 1, output: 5}
api.example.com/tiny:
  input: 1.32
  output: 3.96
  cached_input: 0.044
