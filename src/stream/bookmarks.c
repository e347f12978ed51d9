#include "stream/bookmarks.h"

#include <pthread.h>

/* One for all streams, since a stream's own would not outlive it. It is held for a few pointers' time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lw_bookmarks_add(lw_bookmarks *bookmarks, lw_bookmark *bookmark, uint64_t position)
{
    pthread_mutex_lock(&lock);
    *bookmark = (lw_bookmark){bookmarks, bookmarks->first, position};
    bookmarks->first = bookmark;
    pthread_mutex_unlock(&lock);
}

static void unlink_at(lw_bookmark **link)
{
    (*link)->owner = NULL;
    *link = (*link)->next;
}

void lw_bookmarks_drop_from(lw_bookmarks *bookmarks, uint64_t position)
{
    pthread_mutex_lock(&lock);
    for (lw_bookmark **link = &bookmarks->first; *link;) {
        if ((*link)->position >= position) {
            unlink_at(link);
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

void lw_bookmark_drop(lw_bookmark *bookmark)
{
    pthread_mutex_lock(&lock);
    if (bookmark->owner) {
        lw_bookmark **link = &bookmark->owner->first;
        while (*link != bookmark) {
            link = &(*link)->next;
        }
        unlink_at(link);
    }
    pthread_mutex_unlock(&lock);
}

const lw_bookmarks *lw_bookmark_owner(const lw_bookmark *bookmark)
{
    pthread_mutex_lock(&lock);
    const lw_bookmarks *owner = bookmark->owner;
    pthread_mutex_unlock(&lock);
    return owner;
}
