/* doctor/doctor.h: the checks of one URL, and how each is reported. A check that others depend on ends those of its
 * URL. */
#pragma once
#include "base/report.h"
#include "hadoop/conf.h"
#include "storage/location/location.h"

typedef struct {
    const char *label; /* the URL without anything that could be a secret */
    DrvConf *conf;
    DrvReport *report;
    gboolean is_read_only;
    const char *password_file; /* for HiveServer2, or NULL */
} DrvDoctor;

/* Each reports one check. The first three yield TRUE. */
gboolean drv_doctor_pass(DrvDoctor *self, const char *check, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean drv_doctor_skip(DrvDoctor *self, const char *check, const char *why);
gboolean drv_doctor_warn(DrvDoctor *self, const char *check, const char *cure, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Yields FALSE. `cure` is for an error that brings no hint of its own. */
gboolean drv_doctor_fail(DrvDoctor *self, const char *check, const GError *error, const char *cure);

/* The check "configuration": the files that were read, and `more` if it is not NULL. */
gboolean drv_doctor_pass_conf(DrvDoctor *self, const char *more);

/* The check "clock". The server read its clock, as `time`, since `asked`. Both are microseconds since 1970. */
void drv_doctor_judge_clock(DrvDoctor *self, gint64 asked, gint64 time);

/* Connects to each "host:port", many at once. Some that fail are a warning, and all a failure. `what` is plural. */
gboolean drv_doctor_reach(DrvDoctor *self, const char *check, char **addresses, const char *what, const char *cure);

/* The check "names": the same for looking them up. */
gboolean drv_doctor_resolve(DrvDoctor *self, char **addresses, const char *cure);

/* The check "snapshots", on a store that has them. */
void drv_doctor_check_snapshots(DrvDoctor *doctor, DrvLocation place);

/* One for each kind of URL. */
void drv_doctor_check_store(DrvDoctor *doctor, const char *url);
void drv_doctor_check_metastore(DrvDoctor *doctor, const char *url);
void drv_doctor_check_hive_server(DrvDoctor *doctor, const char *url);
void drv_doctor_check_hbase(DrvDoctor *doctor, const char *url);

/* Picks one of those, and sets the label. */
void drv_doctor_check(DrvDoctor *self, const char *url);
