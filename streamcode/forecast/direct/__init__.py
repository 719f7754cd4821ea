"""Direct multi-step forecasts: online linear predictors, combined anew for each horizon by their code length.

An iterated model is only ever judged one step ahead, and its small faults compound. Here every weight, width
and hill is learnt from forecasts that the series' own past would have got at the horizon in question.

Unless a comment derives it, a memory, threshold or pseudocount here is empirical, and serves all series.
"""
