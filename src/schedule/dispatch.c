#include "schedule/dispatch.h"

#include "base/parallel.h"
#include "base/path.h"
#include "storage/local/local.h"
#include "storage/location/url.h"

typedef struct {
    const DrvScheduledJob *job;
    GArray *locations; /* of DrvUrl */
    gboolean has_started, has_ended;
    guint cleared; /* so many of the first jobs are known not to hold it up */
} Turn;

typedef struct {
    const DrvDispatch *dispatch;
    Turn *turns;
    guint started;
    guint past; /* so many of the first jobs have all ended */
    DrvCond ended;
} Dispatcher;

/* A glob stands for the directory above its first wildcard. What is no URL stands for everything. */
static DrvUrl parse_location(const char *text)
{
    DrvUrl url = {0};

    if (!drv_url_parse(&url, text, NULL)) {
        drv_url_clear(&url);
        return (DrvUrl){NULL, g_strdup(""), g_strdup("/")};
    }
    g_autofree char *typed = url.path;
    g_autofree char *absolute = url.scheme ? g_strconcat("/", typed, NULL) : drv_local_absolute(typed);
    char *wildcard = strpbrk(absolute, "*?[{");
    if (wildcard) {
        *wildcard = 0;
        strrchr(absolute, '/')[1] = 0;
    }
    url.path = drv_path_normalize(absolute);
    return url;
}

static GArray *parse_locations(char **texts)
{
    GArray *urls = g_array_new(FALSE, FALSE, sizeof(DrvUrl));

    g_array_set_clear_func(urls, (GDestroyNotify)drv_url_clear);
    for (; *texts; texts++) {
        DrvUrl url = parse_location(*texts);
        g_array_append_val(urls, url);
    }
    return urls;
}

/* It errs towards yes: one store has several schemes and ports, and a URL without a host may mean any. */
static gboolean may_overlap(const DrvUrl *a, const DrvUrl *b)
{
    gsize length = strcspn(a->authority, ":");
    gboolean is_one_host =
        length == strcspn(b->authority, ":") && g_ascii_strncasecmp(a->authority, b->authority, length) == 0;

    if (*a->authority && *b->authority && !is_one_host)
        return FALSE;
    return drv_path_below(a->path, b->path) || drv_path_below(b->path, a->path);
}

static gboolean must_follow(const Turn *later, const Turn *earlier)
{
    if (g_ptr_array_find(later->job->after, earlier->job, NULL))
        return TRUE;
    for (guint i = 0; i < later->locations->len; i++) {
        for (guint j = 0; j < earlier->locations->len; j++) {
            if (may_overlap(&g_array_index(later->locations, DrvUrl, i), &g_array_index(earlier->locations, DrvUrl, j)))
                return TRUE;
        }
    }
    return FALSE;
}

static gboolean may_start(Dispatcher *self, guint index)
{
    Turn *turn = &self->turns[index];

    for (turn->cleared = MAX(turn->cleared, self->past); turn->cleared < index; turn->cleared++) {
        const Turn *earlier = &self->turns[turn->cleared];
        if (!earlier->has_ended && must_follow(turn, earlier))
            return FALSE;
    }
    return TRUE;
}

/* Some job has yet to start. */
static Turn *take_turn(Dispatcher *self)
{
    while (self->turns[self->past].has_ended)
        self->past++;
    for (guint i = self->past; i < self->dispatch->jobs->len; i++) {
        if (self->turns[i].has_started || !may_start(self, i))
            continue;
        self->turns[i].has_started = TRUE;
        self->started++;
        return &self->turns[i];
    }
    return NULL;
}

static gboolean work(G_GNUC_UNUSED guint index, gpointer data, GError **error)
{
    Dispatcher *self = data;
    const DrvDispatch *dispatch = self->dispatch;

    DRV_GUARD(dispatch->mutex);
    while (self->started < dispatch->jobs->len) {
        if (!drv_proceed(error))
            return FALSE;
        Turn *turn = take_turn(self);
        if (!turn) {
            drv_cond_wait_for(&self->ended, dispatch->mutex, DRV_WAIT_SLICE);
            continue;
        }
        dispatch->run(turn->job, dispatch->data);
        turn->has_ended = TRUE;
        pthread_cond_broadcast(&self->ended);
    }
    return TRUE;
}

gboolean drv_dispatch_jobs(const DrvDispatch *dispatch, GError **error)
{
    guint count = dispatch->jobs->len, threads = MIN(dispatch->limit, count);
    g_autofree Turn *turns = g_new0(Turn, count);

    for (guint i = 0; i < count; i++) {
        turns[i].job = dispatch->jobs->pdata[i];
        g_auto(GStrv) texts = threads > 1 ? dispatch->locations(turns[i].job->words) : g_new0(char *, 1);
        turns[i].locations = parse_locations(texts);
    }
    gboolean ok = drv_parallel_for(threads, threads, work, &(Dispatcher){dispatch, .turns = turns}, NULL, error);
    for (guint i = 0; i < count; i++)
        g_array_unref(turns[i].locations);
    return ok;
}
