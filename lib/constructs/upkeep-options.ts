/** How the members look after the database. */
export interface UpkeepOptions {}
