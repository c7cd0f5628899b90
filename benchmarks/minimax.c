/* The solver's baseline: minimax over every reachable position, memoised in a base-3 table. */
#include <stdint.h>
#include <stdlib.h>

enum { MAX_CELLS = 20, MAX_LINES = 16 };

static int cells, line_count[MAX_CELLS];
static uint32_t lines[MAX_CELLS][MAX_LINES], power[MAX_CELLS];
static int8_t *memo; /* 0 if unknown, else the value plus 2 */
static long positions;

static int value_of(uint32_t mine, uint32_t theirs, uint32_t key, int digit) {
    int best = -1;
    uint32_t free_cells = ~(mine | theirs) & ((1u << cells) - 1);
    for (uint32_t left = free_cells; left; left &= left - 1) {
        int cell = __builtin_ctz(left), value, wins = 0;
        uint32_t marks = mine | 1u << cell, next = key + digit * power[cell];
        for (int i = 0; i < line_count[cell]; i++) wins |= (marks & lines[cell][i]) == lines[cell][i];
        if (wins) value = 1;
        else if (free_cells == 1u << cell) value = 0;
        else value = -(memo[next] ? memo[next] - 2 : value_of(theirs, marks, next, 3 - digit));
        if (value > best) best = value;
    }
    positions++;
    memo[key] = best + 2;
    return best;
}

/* Gives the game's value, and the number of positions through `count`. */
int solve(int cell_count, int mask_count, const uint32_t *masks, long *count) {
    cells = cell_count;
    for (int cell = 0; cell < cells; cell++) {
        power[cell] = cell ? 3 * power[cell - 1] : 1;
        line_count[cell] = 0;
        for (int i = 0; i < mask_count; i++)
            if (masks[i] >> cell & 1) lines[cell][line_count[cell]++] = masks[i];
    }
    memo = calloc(3 * (size_t)power[cells - 1], 1);
    positions = 0;
    int value = value_of(0, 0, 0, 1);
    free(memo);
    *count = positions;
    return value;
}
