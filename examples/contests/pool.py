"""Opponents for connect four. Each takes a win, or else blocks one, or else has its own habit."""

import random

ROWS, COLUMNS = 6, 7
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


def completes_four(stones, row, column):
    def run(down, across):
        r, c, length = row + down, column + across, 0
        while 0 <= r < ROWS and 0 <= c < COLUMNS and stones[r, c]:
            r, c, length = r + down, c + across, length + 1
        return length

    return any(run(down, across) + run(-down, -across) >= 3 for down, across in DIRECTIONS)


def sensible_moves(observation):
    board = observation["observation"]  # (row from the top, column, mine or theirs)
    landing = ROWS - 1 - board.sum(axis=(0, 2))
    legal = [column for column in range(COLUMNS) if observation["action_mask"][column]]
    for stones in (board[..., 0], board[..., 1]):
        if urgent := [c for c in legal if completes_four(stones, landing[c], c)]:
            return urgent
    return legal


def left(observation):
    return sensible_moves(observation)[0]


def right(observation):
    return sensible_moves(observation)[-1]


def wanderer(observation):
    return random.choice(sensible_moves(observation))
