/** The only way to the schemas. Most sidecars start, and many live, without them, so they are built at first use. */
export const loadSchemas = () => import('./schemas.js');
