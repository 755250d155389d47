#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

enum { MOST_OUTPUT = 1 << 20 };

static int spawn(pid_t *pid, const char *const *argv, int output_fd, bool show_errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!show_errors)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int jk_child_start(struct jk_child *child, const char *const *argv, bool show_errors,
                   struct jk_error *err)
{
    int ends[2] = { -1, -1 };
    pid_t pid = 0;
    int failure = pipe2(ends, O_CLOEXEC) < 0 ? errno : spawn(&pid, argv, ends[1], show_errors);

    *child = (struct jk_child){ .pid = failure ? 0 : pid, .output_fd = ends[0] };
    jk_close(ends[1]);
    if (!failure)
        return 0;
    jk_close(ends[0]);
    return jk_fail(err, JK_UNAVAILABLE, "cannot run %s: %s", argv[0], strerror(failure));
}

static int poll_until(struct pollfd *readable, int64_t deadline_ns)
{
    int64_t left_ms = (deadline_ns - jk_monotonic_ns()) / JK_MILLISECOND;

    return poll(readable, 1, (int)JK_MAX(0, JK_MIN(left_ms, INT32_MAX)));
}

bool jk_child_await_output(const struct jk_child *child, int64_t deadline_ns)
{
    struct pollfd readable = { .fd = child->output_fd, .events = POLLIN };

    return poll_until(&readable, deadline_ns) > 0 && readable.revents & POLLIN;
}

static bool read_to_end(int fd, int64_t deadline_ns, struct jk_text *output)
{
    struct pollfd readable = { .fd = fd, .events = POLLIN };
    char piece[4096];

    for (;;) {
        int ready = poll_until(&readable, deadline_ns);
        ssize_t got = ready > 0 ? read(fd, piece, sizeof(piece)) : -1;

        if (got == 0)
            return true;
        if (ready == 0 || (got < 0 && errno != EINTR))
            return false;
        if (got > 0 && output->length < MOST_OUTPUT)
            jk_text_add_span(output, (struct jk_span){ piece, (size_t)got });
    }
}

int jk_child_finish(struct jk_child *child, int64_t deadline_ns, struct jk_text *output)
{
    int status = 0;

    if (!child->pid)
        return -1;

    bool ended = read_to_end(child->output_fd, deadline_ns, output);

    if (!ended)
        kill(child->pid, SIGKILL);
    /* A process stuck on a dead file system outlives even SIGKILL, so that one is not awaited. */
    ended &= waitpid(child->pid, &status, ended ? 0 : WNOHANG) == child->pid;
    jk_close(child->output_fd);
    child->pid = 0;
    return ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
