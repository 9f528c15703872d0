/* Preloaded into redis-server to stop its wall clock, so that deadlines, idle
 * times and stream ids can be compared to the millisecond.
 *
 * A sleep of more than a billion seconds returns at once and sets the clock to
 * that Unix time. `DEBUG SLEEP 1800000000.250` therefore moves the clock from
 * within a pipeline. The monotonic clock, which drives the event loop, is left
 * alone. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static atomic_llong now_ms = START_MS;

/* A test that is killed must not leave its server behind. */
__attribute__((constructor)) static void die_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    long long ms = now_ms;
    (void)zone;
    now->tv_sec = ms / 1000;
    now->tv_usec = ms % 1000 * 1000;
    return 0;
}

time_t time(time_t *out) {
    time_t seconds = now_ms / 1000;
    if (out) *out = seconds;
    return seconds;
}

int nanosleep(const struct timespec *span, struct timespec *left) {
    if (span->tv_sec <= 1000000000) return syscall(SYS_nanosleep, span, left);
    now_ms = span->tv_sec * 1000LL + (span->tv_nsec + 500000) / 1000000;
    return 0;
}
