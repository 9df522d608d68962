#include "orc/client.h"

#include "base/self.h"
#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT (3600 * DRV_SECOND)

struct DrvHelper {
    const char *name;
    DrvSocket *socket;
    GPid child;
};

char *drv_helper_find(const char *name, GError **error)
{
    char *found = drv_self_find(name);

    if (!found) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "%s is neither beside drover nor on the PATH", name);
        drv_error_set_hint(error, "it needs Apache %s; scripts/install-orc gets that, and the next build makes it",
                           g_str_equal(name, DRV_ORC_HELPER) ? "ORC" : "Arrow");
    }
    return found;
}

DrvHelper *drv_helper_start(const char *name, const char *const *arguments, GError **error)
{
    g_autofree char *program = drv_helper_find(name, error);
    int ends[2];

    if (!program)
        return NULL;
    g_autoptr(GPtrArray) words = drv_self_command(program);
    for (; *arguments; arguments++)
        g_ptr_array_add(words, g_strdup(*arguments));
    g_ptr_array_add(words, NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return drv_fail_errno_null(error, errno, "cannot start %s", name);
    g_autoptr(DrvHelper) self = DRV_NEW(DrvHelper, name, .socket = drv_socket_new(ends[0], name, TIMEOUT));
    gboolean has_started = g_spawn_async_with_fds(NULL, (char **)words->pdata, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                                  NULL, &self->child, ends[1], -1, -1, error);
    close(ends[1]);
    return has_started ? g_steal_pointer(&self) : NULL;
}

void drv_helper_free(DrvHelper *self)
{
    if (self->child > 0) {
        kill(self->child, SIGKILL);
        waitpid(self->child, NULL, 0);
    }
    drv_socket_free(self->socket);
    g_free(self);
}

static gboolean answer_map(DrvHelper *self, const DrvHelperTask *task, const char *path, GError **error)
{
    g_autofree char *mapped = task->map ? task->map(path, task->map_data) : NULL;
    const DrvOrcRequest reply = {DRV_ORC_MAP, 0, strlen(mapped ?: path)};

    return drv_socket_write(self->socket, &reply, sizeof reply, error) &&
           drv_socket_write(self->socket, mapped ?: path, reply.length, error);
}

static gboolean answer(DrvHelper *self, const DrvHelperTask *task, const DrvOrcRequest *request, GError **error)
{
    if (request->kind == DRV_ORC_READ) {
        if (request->offset > task->size || request->length > task->size - request->offset)
            return drv_fail(error, DRV_ERROR_MALFORMED, "it points past its own end");
        return task->send(self->socket, request->offset, request->length, task->file, error);
    }
    if (request->length > DRV_ORC_MAX_TEXT)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s belongs to another release", self->name);
    g_autofree char *text = g_malloc0(request->length + 1);
    if (!drv_socket_read(self->socket, text, request->length, error))
        return FALSE;
    if (request->kind == DRV_ORC_MAP)
        return answer_map(self, task, text, error);
    if (request->kind != DRV_ORC_PRINT)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s", text);
    return task->emit((const guint8 *)text, request->length, task->emit_data, error);
}

gboolean drv_helper_run(DrvHelper *self, const DrvHelperTask *task, GError **error)
{
    DrvOrcRequest request = {task->kind, 0, task->size};

    if (task->kind && !drv_socket_write(self->socket, &request, sizeof request, error))
        return drv_prefix(error, "%s has stopped: ", self->name);
    do {
        if (!drv_socket_read(self->socket, &request, sizeof request, error))
            return drv_prefix(error, "%s has stopped: ", self->name);
    } while (request.kind != DRV_ORC_DONE && answer(self, task, &request, error));
    return request.kind == DRV_ORC_DONE;
}

struct DrvHelpers {
    DrvMutex mutex;
    GPtrArray *idle;
};

DrvHelpers *drv_helpers_new(void)
{
    return DRV_NEW(DrvHelpers, .idle = g_ptr_array_new_with_free_func((GDestroyNotify)drv_helper_free));
}

void drv_helpers_free(DrvHelpers *self)
{
    g_ptr_array_unref(self->idle);
    g_free(self);
}

static DrvHelper *take_idle(DrvHelpers *self, const char *name)
{
    DRV_GUARD(&self->mutex);
    for (guint i = 0; i < self->idle->len; i++) {
        if (g_str_equal(((DrvHelper *)self->idle->pdata[i])->name, name))
            return g_ptr_array_steal_index_fast(self->idle, i);
    }
    return NULL;
}

gboolean drv_helpers_run(DrvHelpers *self, const char *name, const DrvHelperTask *task, GError **error)
{
    g_autoptr(DrvHelper) helper =
        take_idle(self, name) ?: drv_helper_start(name, (const char *[]){"serve", NULL}, error);

    if (!helper || !drv_helper_run(helper, task, error))
        return FALSE;
    DRV_GUARD(&self->mutex);
    g_ptr_array_add(self->idle, g_steal_pointer(&helper));
    return TRUE;
}
