# Bound one draw of a quantity from what is known of it: here, a day's demand from its mean and variance.
title: Safety stock for one day's demand
description: >
  The shape of the demand's distribution is unknown. The threshold is the stock to hold above the mean.

variables:
  demand:
    description: Units ordered in a day
    unit: units
    range: [0, inf]
    mean: 400
    variance: 60^2             # an upper bound; a `distribution`, if one is known, gives a tighter answer

value: demand
delta: 5%                      # the probability of a stockout
side: upper
