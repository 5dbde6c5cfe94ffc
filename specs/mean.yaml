# Estimate a mean with a confidence sequence, valid at every sample size: here, a live model's loss.
title: Brier score of a live forecasting model
description: >
  A dashboard shows the interval after every forecast, and anyone may act on it at any time.

variables:
  forecast:
    description: The model's probability that the delivery is late
    range: [0, 1]
  late:
    description: 1 if the delivery was late
    values: [0, 1]

mean: (forecast - late)^2
sampling: same-mean            # any dependence, one expected loss; `drifting` if that may change

horizon: unlimited
looks: continuous
focus: [100, 10_000]           # the numbers of forecasts at which the interval should be tightest
report_at: [100, 1000, 10_000]
confidence: 95%
