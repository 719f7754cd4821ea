"""Tables of series: frames and files in, forecasts with times out."""
