#include "hbase/client/background.h"

static void thread_main(gpointer data)
{
    DrvBackground *self = data;

    self->run(self->data, &self->error);
}

void drv_background_start(DrvBackground *self, gboolean in_thread, gboolean (*run)(gpointer data, GError **error),
                          gpointer data)
{
    *self = (DrvBackground){.run = run, .data = data};
    self->thread = in_thread ? drv_thread_new("transfer", thread_main, self, NULL) : NULL;
    if (!self->thread)
        thread_main(self);
}

gboolean drv_background_wait(DrvBackground *self)
{
    g_clear_pointer(&self->thread, drv_thread_join);
    return !self->error;
}

gboolean drv_background_finish(DrvBackground *self, GError **error)
{
    return drv_background_wait(self) || drv_propagate(error, &self->error);
}
