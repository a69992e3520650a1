#include "agent/capture/claims.h"

struct Claim {
    const Proc *proc;
    const Provider *providers;
};

static GSList *claims;
G_LOCK_DEFINE_STATIC(claims);

static Error *check_free(const Proc *proc, const Provider *providers)
{
    for (const GSList *link = claims; link; link = link->next) {
        const Claim *other = link->data;
        bool same = other->proc->pid == proc->pid &&
                    other->proc->stat.start_ticks == proc->stat.start_ticks;
        const char *name = same ? providers_conflict(providers, other->providers) : NULL;
        if (name)
            return error_hint(error_new(ERROR_CONFLICT,
                                        "another capture reads %s with other settings, and they "
                                        "hold for the whole process",
                                        name),
                              "give both the same --interval and arguments, or wait for it to end");
    }
    return NULL;
}

Error *claim_take(const Proc *proc, const Provider *providers, Claim **ret)
{
    G_LOCK(claims);
    Error *error = check_free(proc, providers);
    if (!error) {
        *ret = g_memdup2(&(Claim){proc, providers}, sizeof(Claim));
        claims = g_slist_prepend(claims, *ret);
    }
    G_UNLOCK(claims);
    return error;
}

void claim_free(Claim *claim)
{
    G_LOCK(claims);
    claims = g_slist_remove(claims, claim);
    G_UNLOCK(claims);
    g_free(claim);
}
