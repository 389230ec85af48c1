"""Scores for captioning systems.

A metric's figures, arithmetic and names are in one file, by what it measures:

- quality.py: how well a caption matches the references (BLEU, CIDEr).
- gender.py: whether a system's gender agrees with the labels (right, wrong, neutral). Its
  figures are group-bys of the table in outcomes.py, and gender_report.py shows them.
- bias.py: how gender and context are tied together (amplification, LIC).
"""
