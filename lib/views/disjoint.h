/* On the test side of a comparison, a capture of the base would water down every change. */
#pragma once

#include "lib/views/view.h"

/** Stands before the request's resolver. The first source that is read through it is the base. */
typedef struct {
    Resolver resolver;
    ViewRequest request; /* the caller's, reading through this unless it is raw or has no base */

    /* Private. */
    Resolver *inner;
    json_t *base_captures; /* a set of ids; NULL until the base is read */
} Disjoint;

/** Where every capture is shared, the test side keeps them all, with a warning. */
void disjoint_init(Disjoint *disjoint, const ViewRequest *request);
void disjoint_clear(Disjoint *disjoint);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Disjoint, disjoint_clear)
