"""What the guard does with the text of an answer: it joins the parts, and takes inline reasoning out."""
