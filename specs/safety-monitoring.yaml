# Make a stopping table that halts a trial as soon as its toxicity rate is shown to be too high.
title: Toxicity monitoring in a single-arm trial

document:
  purpose: To stop enrolment early if dose-limiting toxicity is more frequent than 20%.
  population: Patients in order of enrolment, each followed through the first cycle of treatment.
  action: When the count in the stopping table is reached, enrolment pauses and the safety committee meets.

variables:
  toxicity:
    description: 1 if the patient has a dose-limiting toxicity
    values: [0, 1]
    labels: {"yes": 1, "no": 0}

mean: toxicity
sampling: iid

claim:
  above: 20%                   # here a claim that is met is the alarm; no alarm is no proof of safety
expected: 40%                  # the rate to detect quickly
power: 80%
delta: 10%                     # the type I error: stopping a trial whose rate is acceptable
horizon: 30                    # patients
looks: continuous              # an interim analysis after each patient
