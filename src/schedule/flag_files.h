/* schedule/flag_files.h: what is remembered of a job when its history cannot be saved: the disk is full, or another
 * process holds the lock. Each flag is an empty file in STATE/JOB/, which takes no lock and no block of the disk. The
 * next run that can save the history takes them over. */
#pragma once
#include "schedule/history.h"

/* The bits below it are the DrvAlertChannels that have heard of a failure. */
#define DRV_FLAG_BLOCKED (1U << DRV_ALERT_CHANNELS) /* a run could not keep the history */

guint drv_job_flags_load(const char *directory);

/* Each does what it can. At worst an alert is sent again. */
void drv_job_flags_set(const char *directory, guint flags);
void drv_job_flags_unset(const char *directory, guint flags);
