/* doctor/files.h: the checks that read and write, on any store. */
#pragma once
#include "doctor/doctor.h"
#include "storage/storage.h"

/* `*sample` gets a file with some bytes at or under `entry`, if one is found within a few listings. */
gboolean drv_doctor_find_sample(const DrvEntry *entry, DrvEntry **sample, GError **error);

/* The check "read". FALSE if it failed or could not be made. */
gboolean drv_doctor_read(DrvDoctor *self, const DrvEntry *sample);

/* The check "write": writes a small file where a copy to `path` would begin, reads it back and removes it. While it is
 * there, `visit` is called with it and the time just before it was made. FALSE if there was no such call. */
typedef void (*DrvProbeVisit)(const DrvEntry *probe, gint64 made, gpointer data);
gboolean drv_doctor_write(DrvDoctor *self, DrvStorage *storage, const char *path, DrvProbeVisit visit, gpointer data);

/* The check "checksums", on that probe or on a sample. */
void drv_doctor_checksums(DrvDoctor *self, const DrvEntry *file, gboolean is_probe);
