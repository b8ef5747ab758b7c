"""The control audit: did refusals hold, and did the right people sign?"""
