/* orc/protocol.h: how drover and its helpers talk, over a socket that is the helper's standard input.
 *
 *     drover-orc rows|structure LENGTH NAME
 *     drover-orc serve
 *     drover-parquet serve
 *
 * With `serve`, drover sends one task after the other, each with the `length` of its file.
 * The helper sends requests and never opens the file, which may therefore be on any store. */
#pragma once
#include <stdint.h>

#define DRV_ORC_HELPER "drover-orc"
#define DRV_PARQUET_HELPER "drover-parquet"
#define DRV_ORC_MAX_TEXT 65536

enum {
    DRV_ORC_READ = 1, /* answered with exactly those bytes of the file */
    DRV_ORC_PRINT,    /* `length` bytes of output follow */
    DRV_ORC_FAIL,     /* a message follows, and nothing after it */
    DRV_ORC_DONE,
    DRV_ORC_MAP, /* a path follows; answered with the same request for the path that replaces it */

    /* The tasks. */
    DRV_ORC_REWRITE_DELETES, /* prints a file of Iceberg's position deletes with each file_path replaced */
    DRV_ORC_READ_CHECKPOINT, /* prints the files and the protocol in a Delta checkpoint, as the lines of a commit */
};

typedef struct {
    uint64_t kind, offset, length;
} DrvOrcRequest;
