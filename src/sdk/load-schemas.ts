/** The only way to the schemas. Most sidecars start, and many live, without them, so the bundle keeps them as text until then. */
export const loadSchemas = () => import('./schemas.js');
