"""Files that have a row for each reading: how to tell them, and how their text is stored as columns.

Templates code a line at a time, so they cannot sort rows back into series and times. Recipes can. Each *cell*
becomes a sample and a *style*, which says how to print it and what stands around it.
"""
