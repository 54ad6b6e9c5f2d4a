/** The scope of what is for one of several sessions, when nobody can say which. So it reaches none of them. */
export const UNKNOWN_SCOPE = 'pillion:unknown';
