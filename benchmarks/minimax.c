/* The solver's baseline: minimax over every reachable position, memoised in a direct table. */
#include <stdint.h>
#include <stdlib.h>

enum { MAX_CELLS = 31, MAX_LINES = 64 };

static int drop, line_count[2][MAX_CELLS]; /* for X, and for O */
static uint32_t board, floor_cells, lines[2][MAX_CELLS][MAX_LINES];
static const uint32_t *power; /* a board's key is the sum of each cell's power times 0, 1 or 2 */
static int8_t *memo;          /* 0 if unknown, else the value plus 2 */
static long positions;

static int value_of(uint32_t mine, uint32_t theirs, uint32_t key, int digit) {
    int best = -1;
    uint32_t empty = ~(mine | theirs) & board;
    for (uint32_t left = empty & (floor_cells | (mine | theirs) >> drop); left; left &= left - 1) {
        int cell = __builtin_ctz(left), value, wins = 0;
        uint32_t marks = mine | 1u << cell, next = key + digit * power[cell];
        const uint32_t *own = lines[digit - 1][cell];
        for (int i = 0; i < line_count[digit - 1][cell]; i++) wins |= (marks & own[i]) == own[i];
        if (wins) value = 1;
        else if (empty == 1u << cell) value = 0;
        else value = -(memo[next] ? memo[next] - 2 : value_of(theirs, marks, next, 3 - digit));
        if (value > best) best = value;
    }
    positions++;
    memo[key] = best + 2;
    return best;
}

/* Gives the game's value, and the number of positions through `count`. A cell is playable if it is
   among `lowest`, or if the cell `columns` further on is filled. */
int solve(int cells, int columns, uint32_t lowest, const uint32_t *powers, int mask_count,
          const uint32_t *masks, const int64_t *owners, long *count) {
    size_t keys = 1;
    board = (1u << cells) - 1, drop = columns, floor_cells = lowest, power = powers;
    for (int cell = 0; cell < cells; cell++) {
        keys += 2 * (size_t)power[cell];
        for (int seat = 0; seat < 2; seat++) {
            line_count[seat][cell] = 0;
            for (int i = 0; i < mask_count; i++)
                if (masks[i] >> cell & 1 && owners[i] != 2 * seat - 1)
                    lines[seat][cell][line_count[seat][cell]++] = masks[i];
        }
    }
    memo = calloc(keys, 1);
    positions = 0;
    int value = value_of(0, 0, 0, 1);
    free(memo);
    *count = positions;
    return value;
}
