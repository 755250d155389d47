#include "study/sharing.h"

#include <math.h>
#include <unistd.h>

#include "base/number.h"
#include "sensors/sysfs.h"

enum owner { OURS, THEIRS, UNKNOWN };
enum { DEEPEST_TREE = 64, LARGEST_ENVIRONMENT = 1 << 20 };

/* NVML gives the host's process ids, which mean nothing inside a container. */
static bool sees_host_pids(void)
{
    static const char first_namespace[] = "pid:[4026531836]";
    char name[64] = "";

    return readlink("/proc/self/ns/pid", name, sizeof(name) - 1) > 0 &&
           !strcmp(name, first_namespace);
}

/* 0 when there is no such process, or it has ended. */
static unsigned parent_of(unsigned pid)
{
    struct jk_path stat = jk_sysfs_text(jk_path_of("/proc/%u", pid).text, "stat");
    /* "12 (any name) S 1 ..." */
    const char *name_end = strrchr(stat.text, ')');
    struct jk_span rest = jk_span_trim(jk_span_of(name_end ? name_end + 1 : "")), state, field;
    unsigned parent = 0;

    if (jk_span_next(&rest, ' ', &state) && !jk_span_is(state, "Z") &&
        jk_span_next(&rest, ' ', &field))
        jk_parse_index(field, &parent);
    return parent;
}

/* Daemons leave the job's tree, and other tasks of the same record were never in it. */
static bool writes_same_record(unsigned pid, const char *record_folder)
{
    struct jk_text environment = { 0 }, wanted = { 0 };
    struct jk_error ignored;
    struct jk_span entry;
    bool found = false;

    jk_text_printf(&wanted, "JOULEKIT_RUN_DIR=%s", record_folder);
    jk_file_read(jk_path_of("/proc/%u/environ", pid).text, LARGEST_ENVIRONMENT, &environment,
                 &ignored);
    for (struct jk_span rest = jk_text_span(&environment); jk_span_next(&rest, '\0', &entry);)
        found |= jk_span_same(entry, jk_text_span(&wanted));
    jk_text_free(&environment);
    jk_text_free(&wanted);
    return found;
}

static bool is_ours(unsigned pid, const struct jk_job_identity *job)
{
    unsigned ancestor = pid;

    for (int depth = 0; ancestor > 1 && depth < DEEPEST_TREE; depth++) {
        if (ancestor == (unsigned)job->pid)
            return true;
        ancestor = parent_of(ancestor);
    }
    return writes_same_record(pid, job->record_folder);
}

static enum owner owner_of(const struct jk_sharing *sharing, unsigned pid,
                           const struct jk_job_identity *job)
{
    if (is_ours(pid, job))
        return OURS;
    for (size_t i = 0; i < sharing->earlier.count; i++)
        if (sharing->earlier.users[i].pid == pid)
            return THEIRS;
    return sees_host_pids() && parent_of(pid) ? THEIRS : UNKNOWN;
}

static bool job_has_processes(const struct jk_job_identity *job, size_t needed)
{
    struct jk_listing listing = jk_sysfs_list("/proc");
    size_t count = 0;
    unsigned pid;

    for (size_t i = listing.count; i-- > 0 && count < needed;)
        count += jk_parse_index(jk_span_of(listing.names[i]), &pid) && is_ours(pid, job);
    jk_listing_close(&listing);
    return count == needed;
}

void jk_sharing_begin(struct jk_sharing *sharing, const struct jk_gpu_users *users)
{
    *sharing = (struct jk_sharing){ .earlier = *users };
}

void jk_sharing_update(struct jk_sharing *sharing, const struct jk_job_identity *job,
                       const struct jk_gpu_users *users, double power_w)
{
    size_t counts[3] = { 0 };
    double use[3] = { 0 };

    /* Time in which nobody is on the GPU is shared out as the rest is. */
    if (!users->count)
        return;

    for (size_t i = 0; i < users->count; i++) {
        enum owner owner = owner_of(sharing, users->users[i].pid, job);

        counts[owner]++;
        use[owner] += users->users[i].utilization_pct;
    }

    /* Processes that cannot be placed are taken for the job's, unless it has too few for that.
     * One listing is not enough, as it may name some that have ended since. */
    bool crowded = counts[UNKNOWN] && counts[OURS] + counts[UNKNOWN] > 1 &&
                   !job_has_processes(job, counts[OURS] + counts[UNKNOWN]);
    size_t own_count = counts[OURS] + counts[UNKNOWN];
    double own_use = use[OURS] + use[UNKNOWN], share = 1;

    sharing->crowded_listings = crowded ? sharing->crowded_listings + 1 : 0;
    sharing->used |= counts[OURS] > 0;
    sharing->shared |= counts[THEIRS] || sharing->crowded_listings >= 2;
    if (sharing->crowded_listings >= 2)
        share = NAN;
    else if (counts[THEIRS] && !own_count)
        share = 0;
    else if (counts[THEIRS] && own_use + use[THEIRS] == 0)
        share = (double)own_count / (double)users->count;
    else if (counts[THEIRS])
        share = own_use / (own_use + use[THEIRS]);
    sharing->own_w += share * power_w;
    sharing->all_w += power_w;
}

double jk_sharing_job_share(const struct jk_sharing *sharing)
{
    return sharing->all_w > 0 ? sharing->own_w / sharing->all_w : NAN;
}
