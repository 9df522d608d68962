/* base/option.h: options as rows of a table, which the parser, the public API and --help all read. */
#pragma once
#include <glib.h>

typedef enum {
    DRV_OPTION_FLAG,      /* gboolean */
    DRV_OPTION_COUNT,     /* guint64 */
    DRV_OPTION_SIZE,      /* guint64 */
    DRV_OPTION_DURATION,  /* guint64, in microseconds */
    DRV_OPTION_BANDWIDTH, /* DrvBandwidth */
    DRV_OPTION_TEXT,      /* char * */
    DRV_OPTION_LIST,      /* GPtrArray * of char *, or NULL; each use adds one */
} DrvOptionType;

typedef struct {
    const char *name;
    char letter; /* the short form, or 0 */
    DrvOptionType type;
    gsize offset;           /* of the field in the command's settings */
    const char *value_name; /* for help; NULL with a flag */
    const char *default_value;
    const char *bare_value; /* if set, the value must be attached, and this stands for none */
    gboolean takes_two;     /* a command line gives two values, which are joined by a slash */
    gboolean is_secret;     /* blanked from the process list */
    guint64 unset;          /* what a number without a default is until it is given */
    guint64 least, most;    /* for numbers; a `most` of 0 is no limit */
    const char *help;       /* NULL: an operand, not listed among the options */
} DrvOption;

/* The usual rows. The file defines FIELD(member) as the `.offset` in its settings. Other fields may follow the help. */
/* clang-format off */
#define DRV_FLAG(name_, member, ...) \
    (const DrvOption){.name = (name_), FIELD(member), .help = __VA_ARGS__}
#define DRV_OPERAND(name_, type_, member) \
    (const DrvOption){.name = (name_), .type = DRV_OPTION_##type_, FIELD(member)}
#define DRV_VALUE(name_, type_, member, value, ...) \
    (const DrvOption){.name = (name_), .type = DRV_OPTION_##type_, FIELD(member), .value_name = (value), .help = __VA_ARGS__}
/* clang-format on */

/* A table is a NULL-terminated array, so that commands can share rows. */
typedef const DrvOption *const *DrvOptionTable;

/* For help: its name and its value, as in "workers N". A value such as "[=KINDS]" follows without a space. */
char *drv_option_form(const DrvOption *option);

const DrvOption *drv_options_find(DrvOptionTable table, const char *name);

/* The one of `words`, or the name in `table`, that the text may be a slip for; or NULL. */
const char *drv_suggest_word(const char *const *words, const char *typed);
const char *drv_options_suggest(DrvOptionTable table, const char *name);
void drv_options_init(DrvOptionTable table, gpointer settings);
void drv_options_clear(DrvOptionTable table, gpointer settings);

/* A flag takes "true", "false", or NULL for true. */
gboolean drv_option_set(const DrvOption *option, gpointer settings, const char *value, GError **error);
