"""`Client`'s methods, in one class for each subject. `Client` inherits them all.

They import NumPy, pydantic and Rich only when they need them, so that commands start quickly.
"""
