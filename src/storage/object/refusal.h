/* storage/object/refusal.h: what an S3 error reply means for us. */
#pragma once
#include "base/http.h"

typedef enum {
    DRV_REFUSAL_FINAL,
    DRV_REFUSAL_RETRY,
    DRV_REFUSAL_SLOW_DOWN,
    DRV_REFUSAL_CLOCK, /* take the time from the reply */
    DRV_REFUSAL_EXPIRED,
} DrvRefusalKind;

typedef struct {
    DrvRefusalKind kind;
    char code[48];   /* "" if the reply has none, as with HEAD */
    char region[48]; /* "" unless the reply names the bucket's */
} DrvRefusal;

/* FALSE if `reply` is a success. Otherwise it also sets `error`. An <Error> under status 200 is a refusal. */
gboolean drv_s3_is_refusal(const DrvHttpReply *reply, DrvRefusal *refusal, GError **error);
