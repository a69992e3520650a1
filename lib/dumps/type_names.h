/* The data access library's spelling of types. */
#pragma once

/** "List`1[[System.String, System.Private.CoreLib]]" as "List`1[System.String]", for g_free. */
char *type_name_without_assemblies(const char *name);
