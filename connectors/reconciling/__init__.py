"""One record for each decision, however many times and in whatever dress it was delivered.

A *delivery* is all that one source holds at one moment. Its *rows* are kept as they were read, and `placing` gives
each the id of the record that it belongs to. A *record* is its rows folded together, so taking a delivery back, or
reading it another way, only changes which rows stand.
"""
