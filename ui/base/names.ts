// Functions' names where room is short.

/** Without the folders of its file: `price (/srv/shop.py)` gives `price (shop.py)`. */
export const shortName = (name: string): string => name.replace(/( \(?)\/(?:[^/()]+\/)+/, '$1');
