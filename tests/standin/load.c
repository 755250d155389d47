#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "model.h"

void load_add(struct load *load, double time_s, double power_w)
{
    if (load->count == load->capacity) {
        load->capacity = load->capacity * 2 + 4;

        struct load_point *grown = realloc(load->points, load->capacity * sizeof(*grown));

        if (!grown)
            abort();
        load->points = grown;
    }

    struct load_point *point = &load->points[load->count++];

    *point = (struct load_point){ time_s, power_w, 0 };
    if (load->count > 1)
        point->energy_j =
            point[-1].energy_j + (point[-1].power_w + power_w) / 2 * (time_s - point[-1].time_s);
}

static size_t split(char *line, char **fields, size_t most)
{
    size_t count = 0;

    line[strcspn(line, "\r\n")] = '\0';
    while (line && count < most)
        fields[count++] = strsep(&line, ",");
    return count;
}

bool load_replay(struct load *load, const char *path, int gpu, double skipped_s)
{
    static const char *const wanted[] = { "timestamp", "gpu", "power_w" };
    size_t columns[3] = { 0 }, named = 0;
    gzFile file = gzopen(path, "r");
    char line[4096], *fields[64];
    double first_s = NAN;

    if (file && gzgets(file, line, sizeof(line)))
        named = split(line, fields, 64);
    for (size_t i = 0; i < named; i++)
        for (size_t w = 0; w < 3; w++)
            columns[w] = strcmp(fields[i], wanted[w]) != 0 ? columns[w] : i;
    while (named && gzgets(file, line, sizeof(line)) && split(line, fields, 64) == named) {
        double time_s = strtod(fields[columns[0]], NULL);

        if (strtol(fields[columns[1]], NULL, 10) != gpu)
            continue;
        first_s = isnan(first_s) ? time_s : first_s;
        load_add(load, time_s - first_s - skipped_s, strtod(fields[columns[2]], NULL));
    }
    gzclose(file);
    return load->count > 1;
}

double load_energy_j(const struct load *load, double time_s)
{
    const struct load_point *first = load->points, *last = first + load->count - 1;
    double period_s = last->time_s - first->time_s;
    double periods = floor((time_s - first->time_s) / period_s);

    time_s -= periods * period_s;

    const struct load_point *low = first, *high = last;

    while (high - low > 1) {
        const struct load_point *middle = low + (high - low) / 2;

        *(middle->time_s <= time_s ? &low : &high) = middle;
    }

    double into_s = time_s - low->time_s, length_s = high->time_s - low->time_s;
    double slope = length_s > 0 ? (high->power_w - low->power_w) / length_s : 0;

    return periods * last->energy_j + low->energy_j + (low->power_w + slope * into_s / 2) * into_s;
}
