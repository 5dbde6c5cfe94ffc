# Plan a release test which shows that a model's accuracy exceeds a minimum.
title: Accuracy of the ticket classifier

document:
  hypothesis: The release candidate routes more than 90% of incoming support tickets to the right team.
  population: Tickets drawn at random from live traffic after the model was frozen.
  exclusions: None. A ticket on which the model times out counts as wrong.

variables:
  correct:
    description: 1 if the model's label matches the reference label
    values: [0, 1]

mean: correct
sampling: iid                  # no test ticket played any part in training or choosing the model

claim:
  above: 90%
expected: 93%                  # the accuracy on the development set
power: 80%                     # the probability of passing at that accuracy
confidence: 95%
