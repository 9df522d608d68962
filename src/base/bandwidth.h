/* base/bandwidth.h: a limit on bytes a second, which may change with the time of day. */
#pragma once
#include "base/error.h"

#define DRV_MAX_BANDWIDTH_STEPS 48

typedef struct {
    guint64 minute;           /* of the day, from which it holds */
    guint64 bytes_per_second; /* 0: no limit */
} DrvBandwidthStep;

/* Zeros are no limit. It holds no pointer, so it can travel to a task on YARN as it is. */
typedef struct {
    guint count;
    DrvBandwidthStep steps[DRV_MAX_BANDWIDTH_STEPS]; /* by minute; the last also holds from midnight to the first */
    gint64 utc_offset;                               /* seconds, of the time zone in which it was given */
    gboolean is_share;
} DrvBandwidth;

/* A rate such as "50M", "200MB/s", "1Gbit" or "off"; or a timetable of them, such as "08:00=50M 20:00=off". */
gboolean drv_bandwidth_parse(const char *text, DrvBandwidth *result, GError **error);
DrvBandwidth drv_bandwidth_constant(guint64 bytes_per_second);

/* For one of `count` tasks. It keeps to the clock of the host where it was given, whatever the task's time zone is. */
DrvBandwidth drv_bandwidth_share(const DrvBandwidth *self, guint count);

/* The limit at a time in seconds since 1970, and the lowest of the day. 0 is none. */
guint64 drv_bandwidth_at(const DrvBandwidth *self, gint64 time);
guint64 drv_bandwidth_lowest(const DrvBandwidth *self);
