/*
 * Gathers the roots that a walk reports into the tree of empty nodes that Microsoft's tools expect
 * above the objects: "[.NET Roots]", its groups, and a node for each static field.
 */
#pragma once

#include "lib/heap/addresses.h"

/* The kinds and flags of roots, as the runtime's events number them. */
enum { ROOT_STACK, ROOT_FINALIZER, ROOT_HANDLE, ROOT_OTHER };
enum { ROOT_PINNING = 1, ROOT_WEAK = 2, ROOT_COUNTED = 8 };

typedef struct RootTree RootTree;

RootTree *root_tree_new(void);
void root_tree_free(RootTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RootTree, root_tree_free)

/** A weak reference is no root, and is left out. */
void root_tree_add(RootTree *tree, uint64_t address, uint8_t kind, uint32_t flags);

void root_tree_add_static(RootTree *tree, uint64_t address, const char *field, bool of_thread);

/** A value of a weak table whose key is not on the collected heap, and so never dies. */
void root_tree_add_dependent(RootTree *tree, uint64_t address);

/** Literal strings and the objects of types, which lie outside every generation and never die. */
void root_tree_add_frozen(RootTree *tree, uint64_t address);

/** Appends the nodes to a graph that has all its objects and edges, and sets its root. */
void root_tree_attach(const RootTree *tree, const AddressIndex *index, HeapGraph *graph);
