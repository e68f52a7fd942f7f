/* For programs whose evidence must not suffer from the shortage that they watch. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static long us(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}
/* Exempt from the OOM killer, locked in memory and real-time. Nonzero on failure. */
static int become_immune(void) {
    return write(open("/proc/self/oom_score_adj", O_WRONLY), "-1000", 5) < 0 || mlockall(MCL_CURRENT | MCL_FUTURE) ||
           sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}
