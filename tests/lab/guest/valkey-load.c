/* A constant load on Valkey: BATCHES pipelines a second, each of which writes to BATCH random keys.
 * A late batch can catch up within its second, and is lost after that.
 * Prints a JSON line for each second in which Valkey answered. With any argument, writes every key once. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "witness.h"

#define KEYS 20000
#define BATCH 25
#define BATCHES 20
#define SECOND 1000000
/* The reply is the value's length, so it has a fixed size. A missing key is made anew. */
#define COMMAND "SETRANGE key:%ld 2999 x\r\n"
#define REPLY ":3000\r\n"

static int server = -1;

/* Whether Valkey answered. The keys are random if `first` is negative. */
static int exchange(long first) {
    char text[BATCH * 40];
    long size = 0, replies = BATCH * (sizeof REPLY - 1);
    struct sockaddr_in address = {AF_INET, htons(6379), {htonl(INADDR_LOOPBACK)}, {0}};
    for (int i = 0; i < BATCH; i++) size += sprintf(text + size, COMMAND, first < 0 ? rand() % KEYS : first + i);
    int is_open = server >= 0 || !connect(server = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
    if (is_open && send(server, text, size, MSG_NOSIGNAL) == size &&
        recv(server, text, replies, MSG_WAITALL) == replies && text[0] == ':')
        return 1;
    close(server);
    server = -1;
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        for (long key = 0; key < KEYS; key += BATCH)
            if (!exchange(key)) return perror(argv[0]), 1;
        return 0;
    }
    if (become_immune()) return perror(argv[0]), 1;
    for (long second = 0, answered = 0;;) {
        int ok = exchange(-1);
        long now = us(CLOCK_REALTIME);
        if (now / SECOND != second) {
            if (answered) printf("{\"second\":%ld,\"commands\":%ld}\n", second, answered * BATCH), fflush(stdout);
            second = now / SECOND, answered = 0;
        }
        answered += ok;
        long wait = ok ? answered * SECOND / BATCHES - now % SECOND : SECOND / BATCHES;
        if (wait > 0) usleep(wait);
    }
}
