/* job/backup.h: what other commands need of the backups of files. */
#pragma once
#include "job/copy.h"

/* The `run` of verify with one operand. */
gboolean drv_backups_verify(const DrvCopySettings *self, gboolean reads, DrvReport *report, GError **error);

/* The `describe` of backup and restore, and that of prune. */
gboolean drv_backups_describe_transfer(GString *text, const json_t *summary);
gboolean drv_backups_describe_prune(GString *text, const json_t *summary);

/* Defines the rows for the DrvFileBackupOptions at `member` of the settings. The file defines FIELD first. */
/* NOLINTBEGIN(bugprone-macro-parentheses): both are names */
#define DRV_DEFINE_BACKUP_OPTIONS(member, class)                                                                       \
    static const DrvOption full =                                                                                      \
        DRV_FLAG("full", member.is_full, "Store every file again, and build on no earlier backup");                    \
    static const DrvOption check =                                                                                     \
        DRV_FLAG("check", member.checks, "Compare each stored file with its checksum, and store damaged ones again");  \
    static const DrvOption new_source =                                                                                \
        DRV_FLAG("new-source", member.has_new_source, "Go on although the earlier backups are of another URL");        \
    static const DrvOption accept_shrink =                                                                             \
        DRV_FLAG("accept-shrink", member.accepts_shrink, "Do not fail for a source that has lost most files");         \
    static const DrvOption storage_class =                                                                             \
        DRV_VALUE("storage-class", TEXT, class, "CLASS", "Store the files' data as " DRV_CLASS_CHOICES)
/* NOLINTEND(bugprone-macro-parentheses) */
#define DRV_BACKUP_OPTIONS &accept_shrink, &full, &check, &new_source, &storage_class
