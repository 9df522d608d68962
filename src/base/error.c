#include "base/error.h"

#include <errno.h>

typedef struct {
    char *hint, *stock_text;
} DrvErrorPrivate;

static void drv_error_private_init(DrvErrorPrivate *self)
{
    *self = (DrvErrorPrivate){0};
}

static void drv_error_private_copy(const DrvErrorPrivate *from, DrvErrorPrivate *to)
{
    *to = (DrvErrorPrivate){g_strdup(from->hint), g_strdup(from->stock_text)};
}

static void drv_error_private_clear(DrvErrorPrivate *self)
{
    g_free(self->hint);
    g_free(self->stock_text);
}

G_DEFINE_EXTENDED_ERROR(DrvError, drv_error)

void drv_error_set(GError **error, DrvErrorCode code, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(DRV_ERROR, code, format, arguments));
    va_end(arguments);
}

static DrvErrorCode code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return DRV_ERROR_NOT_FOUND;
    case ENOTDIR:
        return DRV_ERROR_NOT_A_DIRECTORY;
    case EEXIST:
    case ENOTEMPTY:
        return DRV_ERROR_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return DRV_ERROR_DENIED;
    case ENOSPC:
    case EDQUOT:
        return DRV_ERROR_NO_SPACE;
    default:
        return DRV_ERROR_FAILED;
    }
}

void drv_error_set_errno(GError **error, int number, const char *format, ...)
{
    DRV_PRINTED(action, format);

    DrvErrorCode code = code_of_errno(number);
    drv_error_set(error, code, "%s%s%s", action ?: "", action ? ": " : "", g_strerror(number));
    if (code == DRV_ERROR_DENIED)
        drv_error_set_hint(error, "give the user \"%s\" access to it, or run as another user", g_get_user_name());
    else if (code == DRV_ERROR_NO_SPACE)
        drv_error_set_hint(error, "free some space, then run the same command again");
    else if (number == EMFILE)
        drv_error_set_hint(error, "lower --workers, or raise the limit with ulimit -n");
}

void drv_error_set_hint(GError **error, const char *format, ...)
{
    if (!error || !*error || (*error)->domain != DRV_ERROR)
        return;
    DrvErrorPrivate *self = drv_error_get_private(*error);
    va_list arguments;
    va_start(arguments, format);
    g_free(self->hint);
    self->hint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

const char *drv_error_hint(const GError *error)
{
    return error->domain == DRV_ERROR ? drv_error_get_private(error)->hint : NULL;
}

void drv_error_set_stock_text(GError **error, const char *format, ...)
{
    if (!error || !*error || (*error)->domain != DRV_ERROR)
        return;
    DrvErrorPrivate *self = drv_error_get_private(*error);
    DRV_PRINTED(text, format);
    g_free(self->stock_text);
    self->stock_text = g_steal_pointer(&text);
}

const char *drv_error_stock_text(const GError *error)
{
    return error->domain == DRV_ERROR ? drv_error_get_private(error)->stock_text : NULL;
}

void drv_error_recode(GError **error, DrvErrorCode code)
{
    if (error && *error && (*error)->domain == DRV_ERROR)
        (*error)->code = code;
}
