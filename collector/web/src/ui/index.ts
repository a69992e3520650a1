/** The components that pages are made of. Their styles are in ../styles. */
export * from "./Button";
export * from "./Dialog";
export * from "./Field";
export * from "./Icon";
export * from "./Marks";
export * from "./Notice";
export * from "./Page";
export * from "./SelectorInput";
export * from "./States";
export * from "./Table";
export * from "./Tabs";
export * from "./Toasts";
