/* doctor/exam.h: the checks of one URL, and how each is reported. A check that others depend on ends the exam. */
#pragma once
#include "base/report.h"
#include "hadoop/conf.h"

typedef struct {
    const char *label; /* the URL without anything that could be a secret */
    DrvConf *conf;
    DrvReport *report;
    gboolean is_read_only;
    const char *password_file; /* for HiveServer2, or NULL */
} DrvExam;

/* Each reports one check. The first three yield TRUE. */
gboolean drv_exam_pass(DrvExam *self, const char *check, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean drv_exam_skip(DrvExam *self, const char *check, const char *why);
gboolean drv_exam_warn(DrvExam *self, const char *check, const char *cure, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Yields FALSE. `cure` is for an error that brings no hint of its own. */
gboolean drv_exam_fail(DrvExam *self, const char *check, const GError *error, const char *cure);

/* The check "configuration": the files that were read, and `more` if it is not NULL. */
gboolean drv_exam_pass_conf(DrvExam *self, const char *more);

/* The check "clock". The server read its clock, as `time`, since `asked`. Both are microseconds since 1970. */
void drv_exam_judge_clock(DrvExam *self, gint64 asked, gint64 time);

/* Connects to each "host:port", many at once. Some that fail are a warning, and all a failure. `what` is plural. */
gboolean drv_exam_reach(DrvExam *self, const char *check, char **addresses, const char *what, const char *cure);

/* The check "names": the same for looking them up. */
gboolean drv_exam_resolve(DrvExam *self, char **addresses, const char *cure);

/* One for each kind of URL. */
void drv_examine_store(DrvExam *exam, const char *url);
void drv_examine_metastore(DrvExam *exam, const char *url);
void drv_examine_hive_server(DrvExam *exam, const char *url);
void drv_examine_hbase(DrvExam *exam, const char *url);

/* Picks one of those, and sets the label. */
void drv_examine(DrvExam *self, const char *url);
