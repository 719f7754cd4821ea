"""Online anomaly detection: `statistics` of a small predictor's errors and of the values, each with an
extreme-value threshold from `tails`, and one alarm for each event from the `detector`.
"""
