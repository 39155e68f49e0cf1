"""Policies as formulas for the cvc5 solver.

A formula is built in one of two modes. For a proof it allows everything that the engine can do, and more, so that
"unsatisfiable" holds for the engine too. For a search it is narrowed to plausible events, and what the solver finds is
only a guess, which the engine must confirm.
"""
