#include "lib/views/disjoint.h"

#include <inttypes.h>

#include "lib/base/text.h"

typedef struct {
    json_t *base_captures;
    PartVisitor visit;
    void *context;
    uint64_t shared;
    bool has_own;
} Visit;

static Error *note_capture(const Profile *part, void *context)
{
    const Visit *visit = context;
    const char *id = json_get_text(part->origin.labels, "capture");
    if (id)
        json_object_set_new(visit->base_captures, id, json_true());
    return visit->visit(part, visit->context);
}

static Error *skip_shared(const Profile *part, void *context)
{
    Visit *visit = context;
    const char *id = json_get_text(part->origin.labels, "capture");
    if (id && json_object_get(visit->base_captures, id)) {
        visit->shared += origin_captures(&part->origin);
        return NULL;
    }
    visit->has_own = true;
    return visit->visit(part, visit->context);
}

static Error *read_side(Resolver *self, const char *source, const ReadOptions *options,
                        PartVisitor visitor, void *context, json_t *report)
{
    Disjoint *disjoint = (Disjoint *)self;
    Resolver *inner = disjoint->inner;
    bool is_base = !disjoint->base_captures;
    if (is_base)
        disjoint->base_captures = json_object();
    Visit visit = {disjoint->base_captures, visitor, context};
    TRY(inner->read(inner, source, options, is_base ? note_capture : skip_shared, &visit, report));
    if (visit.shared == 0)
        return NULL;

    json_t *warnings = json_object_get(report, "warnings");
    if (visit.has_own) {
        json_append_once(warnings, "left out %" PRIu64 " capture%s that the base has too",
                         visit.shared, text_plural(visit.shared));
        return NULL;
    }
    json_append_once(warnings, "every capture is in the base too, which hides changes; choose "
                               "sources that share none");
    return inner->read(inner, source, options, visitor, context, report);
}

void disjoint_init(Disjoint *disjoint, const ViewRequest *request)
{
    *disjoint = (Disjoint){{read_side}, *request, request->resolver};
    if (request->base_source && !options_has(request->options, "raw"))
        disjoint->request.resolver = &disjoint->resolver;
}

void disjoint_clear(Disjoint *disjoint)
{
    json_decref(disjoint->base_captures);
}
