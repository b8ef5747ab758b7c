"""One record for each decision, however many times and in whatever form it was delivered.

A *delivery* is all that one source holds at one moment, and a source's deliveries make up its *stream*. A delivery's
*rows* are stored as they were read. A *record* is its rows folded together, so withdrawing a delivery, or reading it
under other settings, only changes which rows *stand*, that is, still count.

The steps, in order:

1. `deliveries` finds which of a delivery's rows are new, after `erased` has filtered it and `repeats` has removed the
   copies within each file. `delivered_actions` does the same for its actions.
2. `placing` gives each new row the id of its record, `kept_as`, by the rules in `matching`.
3. `known` works out which rows stand, from the entries declared in `imports`.
4. `merge` makes the records with `folding` and `requests`, and warns of `disagreements` and `doubts`.
"""
