search:
  count: 18
  space:
    width: [32, 64, 128, 256]
    dropout: {float: [0.0, 0.5]}
    lr: {float: [0.0001, 0.03], log: true}
race:
  max_epochs: 9
