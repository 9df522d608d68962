/* orc/protocol.h: how drover and its ORC helper talk, over a socket that is the helper's standard input.
 *
 *     drover-orc rows|structure LENGTH NAME
 *
 * The helper sends requests and never opens the file, which may therefore be on any store. */
#pragma once
#include <stdint.h>

#define DRV_ORC_HELPER "drover-orc"
#define DRV_ORC_MAX_TEXT 65536

enum {
    DRV_ORC_READ = 1, /* answered with exactly those bytes of the file */
    DRV_ORC_PRINT,    /* `length` bytes of output follow */
    DRV_ORC_FAIL,     /* a message follows, and nothing after it */
    DRV_ORC_DONE,
};

typedef struct {
    uint64_t kind, offset, length;
} DrvOrcRequest;
