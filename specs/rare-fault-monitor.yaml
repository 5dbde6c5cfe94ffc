# Raise an alarm when rare faults exceed their rated probability, however items are chosen for inspection.
title: Rare-fault monitor
description: >
  A line is rated at one faulty unit in a hundred. Inspectors may pause, resume or target their checks on
  the strength of anything seen so far. The alarm sounds when the faults found exceed the number expected
  by more than the threshold.

parameters:
  p: 1%                        # the rated fault probability

variables:
  Y:
    description: 1 if the unit is faulty
    distribution: bernoulli(p)
  I:
    description: 1 if the unit is inspected
    values: [0, 1]
    predictable: true          # decided before the unit's result is known

increments:
  formula: I * (Y - p)         # faults found minus faults expected

variance_budget: 1000 * p * (1 - p)   # lasts for 1,000 inspections, however long they take
horizon: unlimited
delta: 0.01                    # the false-alarm probability over the whole run
side: upper
